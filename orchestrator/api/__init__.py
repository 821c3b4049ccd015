"""The HTTP interfaces for programs: Airflow's REST API, and the Execution API that workers use."""
