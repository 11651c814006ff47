"""A Dagster asset that applies each day's export. The database is the one in SCD2C_DB."""

from pathlib import Path

import dagster as dg
import scd2c

HERE = Path(__file__).parent


@dg.asset(
    partitions_def=dg.DailyPartitionsDefinition(start_date="2025-03-01", end_date="2025-03-04"),
    retry_policy=dg.RetryPolicy(max_retries=3, delay=30),
)
def customers(context: dg.AssetExecutionContext) -> None:
    export = HERE / f"exports/{context.partition_key}.csv"
    try:
        context.log.info(scd2c.Flow(HERE / "flow.yaml").run(export, run_id=context.run.run_id))
    except scd2c.Error as error:
        raise dg.Failure(str(error), allow_retries=error.retryable) from error
