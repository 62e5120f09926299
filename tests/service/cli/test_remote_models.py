import json
from pathlib import Path

from tests.support.served import AREAS, FEATURES, ModelServer, assert_ice, flats, rent


def test_the_command_calls_a_url_only_under_the_prefixes(explain, monkeypatch):
    flats().to_csv("served.csv", index=False)
    line = "partial_dependence model.json served.csv --features area --n-ice 200 --json --grid"
    grid = json.dumps({"area": AREAS})
    with ModelServer() as served:
        description = {"url": f"{served.url}/invocations", "protocol": "mlflow", "features": FEATURES}
        Path("model.json").write_text(json.dumps(description))
        refused = explain(line, grid)
        assert refused.code
        assert "EXPLAIN_MODEL_URLS" in refused.err
        assert served.received == []
        monkeypatch.setenv("EXPLAIN_MODEL_URLS", served.url)
        assert_ice(json.loads(explain(line, grid).out)["models"][0], rent, flats())
