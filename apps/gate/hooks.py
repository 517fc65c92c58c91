from apps.approvals import deciding
from apps.gate import holding

deciding.on_settled.append(holding.follow_approval)
