"""`gears doctor`."""

from pathlib import Path

from gears_local.cli.base import command, emit, options


@command(example="gears doctor")
def doctor() -> int:
    """Check this machine, this workspace and its server, and say how to put right what is wrong."""
    from gears_local.setup.setting_up import check_clients
    from gears_local.workspace.diagnosis import diagnose

    result = diagnose(Path(), options().agent, check_clients)
    emit(
        result,
        "\n".join(f"{check['status']:4}  {check['name']}: {check['detail']}" for check in result["checks"]),
    )
    return int(not result["ok"])
