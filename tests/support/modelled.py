"""A small warehouse of CSV files, with an approved semantic model."""

from copy import deepcopy

from apps.connectors.models import Connector
from apps.metrics.governance import serving, versions
from apps.metrics.models import SemanticModel

FILES = {
    "orders": "id,customer_id,ordered_on,status,total\n1,1,2024-01-05,paid,10.5\n2,2,2024-02-05,open,20.0\n",
    "customers": "id,region,email,credit\n1,North,a@example.com,100\n2,South,b@example.com,300\n",
}
DEFINITION = {
    "tables": [
        {
            "name": "orders",
            "key": ["id"],
            "dimensions": [{"name": "status"}, {"name": "ordered_on", "type": "time"}],
            "measures": [{"name": "total", "agg": "sum"}, {"name": "orders", "agg": "count"}],
            "joins": [{"to": "customers", "keys": {"customer_id": "id"}}],
        },
        {
            "name": "customers",
            "key": ["id"],
            "column_sensitivity": {"email": "confidential", "credit": "confidential"},
            "dimensions": [{"name": "region"}, {"name": "email"}],
            "measures": [{"name": "credit", "agg": "sum"}],
            "row_constraints": [{"field": "region", "attribute": "region"}],
        },
    ],
    "metrics": [
        {"name": "revenue", "measure": "total", "currency": "EUR", "owners": ["deputy"]},
        {"name": "order_count", "measure": "orders", "allowed_dimensions": ["status"]},
        {"name": "order_value", "numerator": "revenue", "denominator": "order_count"},
        {"name": "northern_orders", "measure": "orders", "filter": ["{customers.region} = 'North'"]},
        {"name": "credit_given", "measure": "credit"},
    ],
}


def edited(change):
    definition = deepcopy(DEFINITION)
    change(definition)
    return definition


class Modelled:
    def __init__(self, company, name="sales", definition=DEFINITION, **fields):
        self.company, self.name = company, name
        (company.folder / name).mkdir()
        entry = {"name": name, "type": "duckdb", "config": {"path": name}, "readers": ["group:finance"]}
        self.write(**FILES)
        company.arrange(
            connectors=[entry | fields],
            semantic_models=[{"name": name, "connector": name, "owner": "analyst", "definition": definition}],
        )
        self.connector = company.get(Connector, name=name)
        self.sync()

    def write(self, **tables):
        for table, text in tables.items():
            (self.company.folder / self.name / f"{table}.csv").write_text(text)

    def sync(self, **tables):
        self.write(**tables)
        sync = self.company.sync(self.name)
        assert sync.status == "succeeded", sync.error

    @property
    def model(self):
        return self.company.get(SemanticModel, name=self.name)

    def store(self, who, definition, **options):
        actor = self.company.actor(who) if who else self.company.operator
        return versions.store(actor, self.connector, definition, **options).version

    def approve(self, who, number=None):
        return versions.approve(self.company.actor(who), self.model, number or self.model.draft.number)

    def served(self, who):
        return serving.named(serving.approved_for(self.company.actor(who)), self.name)

    def usable(self, who):
        return {metric.spec.name for metric in self.served(who).metrics}
