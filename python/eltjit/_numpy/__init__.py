"""The decorator's front end for NumPy.

`stand_in` takes the calls, by NumPy's own protocols. `samples` asks NumPy for each result's type, order and
errors. `ufuncs`, `indices` and the table of `functions` give the expressions, and `calls` leaves the rest
to NumPy. That table takes in those of `reductions`, `joining` and `compositions`.
"""
