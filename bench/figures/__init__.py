"""One figure a module.

Each has ``measure(runner)``, which runs its cases, and ``report(results)``, which returns blocks of
Markdown from fresh or saved results. The first line of its docstring is its title.
"""
