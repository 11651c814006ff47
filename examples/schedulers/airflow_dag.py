"""An Airflow DAG that applies each day's export. The database is the one in SCD2C_DB."""

from datetime import datetime, timedelta
from pathlib import Path

import scd2c
from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowFailException

HERE = Path(__file__).parent


@task(retries=3, retry_delay=timedelta(seconds=30))
def apply_export(ds: str | None = None, run_id: str | None = None) -> None:  # Airflow fills these in, by their names
    try:
        print(scd2c.Flow(HERE / "flow.yaml").run(HERE / f"exports/{ds}.csv", run_id=run_id))
    except scd2c.Error as error:
        if error.retryable:
            raise
        raise AirflowFailException(str(error)) from error


with DAG(
    "customers",
    schedule="@daily",
    start_date=datetime(2025, 3, 1),
    end_date=datetime(2025, 3, 3),
    catchup=True,
    max_active_runs=1,  # a flow has one writer at a time
):
    apply_export()
