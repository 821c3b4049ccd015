# For statsd-exporter. It turns the ids within Airflow's older names into labels, under the default prefix.
# A name that matches nothing, such as one from a task's Stats, has its dots turned into underscores.
defaults:
  observer_type: histogram
  histogram_options:
    buckets: [0.01, 0.05, 0.25, 1, 5, 30, 120, 600, 3600, 14400]
  ttl: 24h

mappings:
  # These come twice, and the copy with the ids is kept.
  - match: '^airflow\.(ti\.\w+|task\.\w*duration|(pool|executor)\.\w+_(slots|tasks)|zombies_killed)$'
    match_type: regex
    name: dropped
    action: drop
  - match: '^airflow\.(operator_[a-z]+|task_instance_created|task_\w+_dag|triggers\.running|triggerer\.\w+)$'
    match_type: regex
    name: dropped
    action: drop
  - match: '^airflow\.(dagrun\.(\w*schedul\w+|duration\.[a-z]+)|dag_processing\.last_(duration|run\.\w+))$'
    match_type: regex
    name: dropped
    action: drop

  # A dot within an id arrives as two underscores. In dialect 2 it stays, and counts towards the task's id.
  - match: '^airflow\.ti\.start\.([^.]+)\.(.+)$'
    match_type: regex
    name: airflow_ti_start
    labels: {dag_id: $1, task_id: $2}
  - match: '^airflow\.ti\.finish\.([^.]+)\.(.+)\.(\w+)$'
    match_type: regex
    name: airflow_ti_finish
    labels: {dag_id: $1, task_id: $2, state: $3}
  - match: '^airflow\.ti\.(scheduled|queued|running|deferred)\.([^.]+)\.([^.]+)\.(.+)$'
    match_type: regex
    name: airflow_ti_${1}
    labels: {queue: $2, dag_id: $3, task_id: $4}
  - match: '^airflow\.dag\.([^.]+)\.(.+)\.(duration|scheduled_duration|queued_duration)$'
    match_type: regex
    name: airflow_task_${3}
    labels: {dag_id: $1, task_id: $2}
  - match: '^airflow\.operator_(successes|failures)_(.+)$'
    match_type: regex
    name: airflow_operator_${1}
    labels: {operator_name: $2}
  - match: '^airflow\.task_instance_created_(.+)$'
    match_type: regex
    name: airflow_task_instance_created
    labels: {task_type: $1}
  - match: '^airflow\.(task_removed_from_dag|task_restored_to_dag)\.(.+)$'
    match_type: regex
    name: airflow_${1}
    labels: {dag_id: $2}

  - match: '^airflow\.dagrun\.duration\.(success|failed)\.(.+)$'
    match_type: regex
    name: airflow_dagrun_duration_${1}
    labels: {dag_id: $2}
  - match: '^airflow\.dagrun\.schedule_delay\.(.+)$'
    match_type: regex
    name: airflow_dagrun_schedule_delay
    labels: {dag_id: $1}
  - match: '^airflow\.dagrun\.(.+)\.first_task_scheduling_delay$'
    match_type: regex
    name: airflow_dagrun_first_task_scheduling_delay
    labels: {dag_id: $1}

  - match: '^airflow\.pool\.(\w+)\.(.+)$'
    match_type: regex
    name: airflow_pool_${1}
    labels: {pool_name: $2}
  - match: '^airflow\.executor\.(\w+)\.(.+)$'
    match_type: regex
    name: airflow_executor_${1}
    labels: {executor_class_name: $2}
  - match: '^airflow\.(triggers|triggerer)\.(running|capacity_left)\.(.+)$'
    match_type: regex
    name: airflow_${1}_${2}
    labels: {hostname: $3}

  - match: '^airflow\.dag_processing\.last_duration\.([^.]+)\.(.+)$'
    match_type: regex
    name: airflow_dag_processing_last_duration
    labels: {bundle_name: $1, file_name: $2}
  - match: '^airflow\.dag_processing\.last_run\.seconds_ago\.(.+)$'
    match_type: regex
    name: airflow_dag_processing_last_run_seconds_ago
    labels: {file_name: $1}
