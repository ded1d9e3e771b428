"""What one program in the playground may take."""

TEXT_CHARACTERS = 20_000
REQUEST_BYTES = 96 * 2**20  # the GPU's answer holds every array that a launch wrote
ELEMENTS = 2**20  # in one array, or one list with all that it holds
ALL_ELEMENTS = 8 * ELEMENTS  # under all of a program's names together
INTEGER_BITS = 4096
STEPS = 20_000  # statements and turns of a comprehension, on the host
LAUNCHES = 200
THREADS = 2**22  # in one launch
PRINTED_CHARACTERS = 20_000
SECONDS = 30  # for one request
MEMORY_BYTES = 2 * 2**30  # of the server's worker, on Linux
