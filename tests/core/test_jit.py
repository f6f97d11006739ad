import numba

import exactfd.core.jit  # noqa: F401 (it listens to every compilation)


def test_a_users_function_without_a_module_still_compiles():
    namespace = {}
    exec("def successor(x): return x + 1", namespace)
    assert numba.njit(namespace["successor"])(1) == 2
