"""Settings, under Airflow's names. Each is declared once, in the module of its area.

from windvane.config import core
core.parallelism.get()
"""
