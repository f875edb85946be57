"""`asc-index --install-completion` and `--show-completion`."""

import os
from pathlib import Path
from typing import Any

import click

from asc_index.cli.parameters import option, together
from asc_index.errors import InputError

# Each shell's script, under the home folder.
_SCRIPTS = {
    "bash": ".bash_completions/asc-index.sh",
    "zsh": ".zfunc/_asc-index",
    "fish": ".config/fish/completions/asc-index.fish",
    "powershell": ".asc-index-completion.ps1",
}
# The line that loads it, for the shell's start-up file.
_LOADING = {"bash": "source '{}'", "zsh": "fpath+=~/.zfunc; autoload -Uz compinit; compinit"}


def _complete(context: click.Context, parameter: click.Parameter, shell: str | None) -> None:
    if shell is None or context.resilient_parsing:
        return
    from click.shell_completion import get_completion_class

    shell = Path(shell or os.environ.get("SHELL", "powershell")).stem.replace("pwsh", "powershell")
    if shell not in _SCRIPTS or (completion := get_completion_class(shell)) is None:
        raise InputError(f"there is no completion for {shell}: name one of {', '.join(_SCRIPTS)}")
    source = completion(context.command, {}, "asc-index", "_ASC_INDEX_COMPLETE").source()
    print(source if parameter.name == "show_completion" else _install(shell, source))
    context.exit()


def _install(shell: str, source: str) -> str:
    script, start_up = Path.home() / _SCRIPTS[shell], Path.home() / f".{shell}rc"
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(source)
    if shell in _LOADING:
        line = os.fsencode(_LOADING[shell].format(script))
        if not start_up.exists() or line not in start_up.read_bytes():
            with start_up.open("ab") as file:
                file.write(b"\n" + line + b"\n")
    if shell == "powershell":  # only PowerShell knows where its profile is
        return f"Wrote {script}. To load it, run: Add-Content $PROFILE \". '{script}'\""
    return f"Wrote {script}. Completion works in the next {shell} that you start."


_EAGER: dict[str, Any] = {
    "callback": _complete,
    "expose_value": False,
    "is_flag": False,
    "flag_value": "",
}
COMPLETION = together(
    option("--install-completion [SHELL]", "Set up completion for your shell.", **_EAGER),
    option("--show-completion [SHELL]", "Print that script, and install nothing.", **_EAGER),
)
