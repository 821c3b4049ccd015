"""The child's side of a connection test: the hook of the connection's type decides."""

import logging

from windvane.config import core
from windvane.protocol import ConnectionTest, Failure, Result
from windvane.sdk.connection import Connection
from windvane.sdk.execution.failures import failed
from windvane.sdk.execution.task_log import log, logging_to_stdout


def try_connection(work: ConnectionTest) -> Result:
    with logging_to_stdout():
        try:
            logging.root.setLevel(core.logging_level.get())
            works, message = Connection.get(work.conn_id).test_connection()
            log.info("%s", message)
        except BaseException as error:
            return failed(error)
    if works:
        return Result(outcome="success")
    message = " ".join(str(message or "Its hook gave no reason.").split())
    return Result(outcome="failed", failure=Failure(kind="exception", message=message))
