"""`doorsill password`"""

import sys
from pathlib import Path

import click

from doorsill.cli.main import config_option
from doorsill.config.file import load
from doorsill.web.credentials import Credentials


@click.command()
@config_option
@click.option("--stdin", is_flag=True, help="Read the password as one line, without asking.")
@click.option("--token", is_flag=True, help="Instead, print a new token that only reads the numbers.")
def password(path: Path, stdin: bool, token: bool) -> None:
    """Set the page's password. A running page takes it at once, and logs everyone out."""
    credentials = Credentials(load(path).state_dir)
    if token:
        click.echo(credentials.new_token())
        return
    if stdin:
        password = sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
    else:
        password = click.prompt("New password", hide_input=True, confirmation_prompt=True)
    credentials.set_password(password)
    click.echo(f"The password is set; its hash is in {credentials.folder}")
