"""One arbitrary thread's run through a kernel, as terms.

Every value is a function of the launch's sizes, the thread's coordinates and the number of the
iteration in each enclosing loop. So a second thread is the same terms with those symbols renamed.
"""
