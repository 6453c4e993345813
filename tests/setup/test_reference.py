import runpy
from dataclasses import fields
from pathlib import Path

from deepcli.app.config import Config
from deepcli.app.settings.schema import SCHEMA


def test_the_manual_lists_todays_keys():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/config_reference.py"))
    assert script["PAGE"].read_text() == script["page"](), "run scripts/config_reference.py"


def test_every_setting_can_be_written_in_a_file():
    assert {field.name for field in fields(Config)} - {"cwd", "root", "trusted", "warnings"} == SCHEMA.keys() - {
        "version"
    }
