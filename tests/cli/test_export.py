from tests.support.command import run_driftwake


def test_export_does_not_overwrite_the_config_file(kafka, tmp_path):
    (path := tmp_path / "options.toml").write_text(content := f'kafka = "{kafka}"\ngroup = "any"\n')
    error = run_driftwake("--config", path, "export", "--out", path, expected_status=1).stderr
    assert "--out would overwrite the input file" in error
    assert path.read_text() == content
