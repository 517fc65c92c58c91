"""A result made by hand."""

from datetime import UTC, datetime

from apps.queries.shapes import Column, Period, QueryCitation, QueryResult

MONTH = Column(name="month", role="group", type="date", label="Month", grain="month")
SHOP = Column(name="shop", role="group", type="string", label="Shop")
SALES = Column(name="sales", role="metric", type="number", label="Sales")


def result_of(rows, columns=(MONTH, SALES), first_day=None, last_day=None, truncated=False):
    return QueryResult.model_construct(
        columns=[column.name for column in columns],
        column_details=list(columns),
        rows=rows,
        truncated=truncated,
        period=Period(label="All time", first_day=first_day, last_day=last_day, time_zone="UTC"),
        citation=QueryCitation.model_construct(label="", url="", ran_at=datetime(2025, 3, 10, tzinfo=UTC)),
        warnings=["There are more."] if truncated else [],
        definitions={},
        sql="",
        parameters={},
    )
