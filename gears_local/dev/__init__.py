"""The mechanical half of the gear-dev plugin. The half that needs judgement is in `plugin/commands/`."""
