"""What a synth leaves in its folder."""

import json
from pathlib import Path


def warnings_in(folder: Path | str) -> list[str]:
    """What fails `cdk synth --strict`. The report has the constructs' own warnings too."""
    report = Path(folder, "validation-report.json")
    plugins = json.loads(report.read_text())["pluginReports"] if report.exists() else []
    return [each["description"] for plugin in plugins for each in plugin["violations"]]
