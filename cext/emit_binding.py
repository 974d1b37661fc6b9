"""Write the cffi glue for the public headers: emit_binding.py OUTPUT.c HEADER..."""

import re
import sys
from pathlib import Path

from cffi import FFI

output, *headers = sys.argv[1:]
ffi = FFI()
for header in headers:
    ffi.cdef(re.sub(r"^#(include|pragma).*", "", Path(header).read_text(encoding="utf-8"), flags=re.MULTILINE))
ffi.set_source("doorsill._native", "".join(f'#include "{header}"\n' for header in headers))
ffi.emit_c_code(output)
