"""Fill a cache that holds the first row's call with replies like that one for the first N rows.

Calling a provider a million times would take longer than the measurement that this is for.
"""

import hashlib
import re
import sys
from pathlib import Path

from speed_rig import make_rows

from judge.cache.disk import DiskStore
from judge.cache.entry import Entry
from judge.cache.maintenance import import_entries

with DiskStore(Path(sys.argv[1])) as store:
    model, first = next(store.entries()), next(make_rows(1))

    def entry_for(row):
        request = model.request_json
        for part in ("input", "output"):
            request = request.replace(first[part].encode(), row[part].encode())
        key = hashlib.sha256(request).hexdigest()
        reply = re.sub(rb"\[\[\d+\]\]", b"[[%d]]" % (int(key, 16) % 10 + 1), model.reply_json)
        return Entry(key, request, reply if row != first else model.reply_json, model.provenance)

    import_entries(store, map(entry_for, make_rows(int(sys.argv[2]))))
