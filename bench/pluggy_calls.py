"""Prints the seconds that pluggy takes for a call through ten implementations: first or each."""
import sys
import timeit

import pluggy

first = sys.argv[1] == "first"


class Spec:
    @pluggy.HookspecMarker("bench")(firstresult=first)
    def compute(self, number): ...


class ReturnsNone:
    @pluggy.HookimplMarker("bench")
    def compute(self, number):
        return None


class ReturnsResult:
    @pluggy.HookimplMarker("bench")
    def compute(self, number):
        return number


manager = pluggy.PluginManager("bench")
manager.add_hookspecs(Spec)
for plugin in [ReturnsResult()] + [ReturnsNone() for _ in range(9)]:  # The last to be registered is called first.
    manager.register(plugin)

compute = manager.hook.compute
assert compute(number=7) == (7 if first else [7])
print(timeit.timeit("compute(number=7)", globals=globals(), number=20_000) / 20_000)
