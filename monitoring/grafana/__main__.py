from monitoring.grafana.boards import BOARDS
from monitoring.grafana.export import FOLDER, as_json

for board in BOARDS:
    (FOLDER / f"{board.name}.json").write_text(as_json(board))
