"""One command per module, as a function with the module's name.

`--help` imports every module here and evaluates each command's annotations, so heavy imports are `lazy`, and
annotations must not use them.
"""
