"""The part of a reproducer that runs a converted model on the other machine, with no code of this package."""

_LOAD = '''
REMOTE = {command!r}  # starts a Python on the machine that shows the failure
THERE = {source}


def load(program):
    model, calls = convert(program), []

    def run(*arrays):
        calls.append([(x.tobytes(), x.dtype.str, x.shape) for x in arrays])
        script = f"""{{THERE}}
import numpy
run = start({{model!r}})
for call in {{calls!r}}:
    results = run(*(numpy.frombuffer(data, dtype).reshape(shape).copy() for data, dtype, shape in call))
print()
print([(y.tobytes(), y.dtype.str, y.shape) for y in map(numpy.asarray, results)])
"""
        done = subprocess.run(REMOTE, shell=True, input=script, stdout=subprocess.PIPE, text=True, check=True)
        results = ast.literal_eval(done.stdout.splitlines()[-1])
        return [numpy.frombuffer(data, dtype).reshape(shape).copy() for data, dtype, shape in results]

    return run
'''
IMPORTS = ("import ast", "import subprocess", "import numpy")


def remote_load(command: str, source: str) -> str:
    """Defines `load`, given `convert`. `source` defines `start`."""
    readable = "\\" not in source and '"""' not in source
    return _LOAD.format(command=command, source=f'"""\n{source}\n"""' if readable else repr(source)).strip()
