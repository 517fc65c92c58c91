from apps.search import indexing
from apps.sources import publishing

publishing.subscribers.append(indexing)
