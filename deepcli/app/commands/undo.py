"""Slash commands that move through a conversation and its changes."""

from deepcli.app.commands.registry import Command

COMMANDS: list[Command] = []
