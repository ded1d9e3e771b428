"""`surak playground`: a page in which kernels are typed, proved and run.

`service` answers the page's requests, in a process that `server` keeps under caps, or in the
browser itself, under Pyodide, once `export` has written the site.
"""
