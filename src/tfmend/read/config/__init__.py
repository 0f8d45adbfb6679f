"""Reading a configuration, whose blocks and expressions are parsed only when they are asked about.

From the bottom up: scanner.py cuts HCL into blocks and arguments, syntax.py makes HCL and JSON look alike, parsing.py
parses single expressions, and modules.py holds the tree of modules. Each other file answers one kind of question.
"""
