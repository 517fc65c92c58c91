from apps.ledger.recording import PHRASES

PHRASES |= {
    "workflow.drafted": "saved a draft of the workflow {name}",
    "workflow.draft_discarded": "discarded the draft of the workflow {name}",
    "workflow.published": "published a version of the workflow {name}",
    "workflow.submitted": "asked for a second person to approve a version of the workflow {name}",
    "workflow.approved": "approved a version of the workflow {name}",
    "workflow.rejected": "rejected a version of the workflow {name}",
    "workflow.withdrawn": "withdrew a pending version of the workflow {name}",
    "workflow.tested": "started the tests of the workflow {name}",
    "workflow.overridden": "allowed a version of the workflow {name} to run unattended",
    "workflow.override_removed": "stopped a version of the workflow {name} from running unattended",
}
