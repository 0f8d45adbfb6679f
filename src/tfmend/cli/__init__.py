"""The command line: flags, prompts and printing. Only this folder talks to the user.

typer makes a command's --help from its docstring, and its flags from its parameters. Each command imports the code that
does its work inside the function, so that starting tfmend loads only what that command needs.
"""
