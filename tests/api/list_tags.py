"""Lists every format tag of the oneDNN that a compiler finds, as initialisers of C++.

usage: list_tags.py COMPILER [ARGUMENT]...
"""

import re
import subprocess
import sys

command = [*sys.argv[1:], "-E", "-P", "-x", "c++", "-"]
header = subprocess.run(
    command, input="#include <dnnl_types.h>", capture_output=True, text=True, check=True
).stdout
tags = header[header.index("dnnl_format_tag_any") : header.index("dnnl_format_tag_t;")]
for name in sorted(set(re.findall(r"\bdnnl_([A-Za-z0-9]+)\b", tags))):
    print(f'{{"{name}", dnnl_{name}}},')
