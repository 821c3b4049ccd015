"""Reads everything that the site will show, whichever routes and tables it has."""

import html
import re
from itertools import product

from django.db import connection
from django.urls import URLResolver, get_resolver
from django.utils.regex_helper import normalize

OBJECT_LINK = re.compile(r'href="(/admin/[^"?]+/change/|/[^"?]*/[0-9a-f]{16}/)')
MOST_OF_A_KIND = 8


def everything_served(client, **values):
    """The body of each route, with `values` for its parameters, and of the objects that lists link to."""
    paths, bodies = list(dict.fromkeys(_paths(get_resolver(), "", values))), {}
    for path in paths:
        reply = client.get(path)
        assert reply.status_code < 500 or "healthz" in path, path
        # The stream of events has no end, and shows only what the journal's table holds.
        if reply.status_code == 200 and not path.endswith("/events/stream"):
            bodies[path] = b"".join(reply).decode(errors="replace")
            linked = list(dict.fromkeys(map(html.unescape, OBJECT_LINK.findall(bodies[path]))))
            paths += [link for link in linked[:MOST_OF_A_KIND] if link not in paths]
    return bodies


def everything_stored():
    with connection.cursor() as cursor:
        tables = {}
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            tables[table] = str(cursor.fetchall())
        return tables


def _paths(resolver, prefix, values):
    for entry in resolver.url_patterns:
        pattern = prefix + entry.pattern.regex.pattern.removeprefix("^")
        if isinstance(entry, URLResolver):
            yield from _paths(entry, pattern, values)
            continue
        template, names = normalize(pattern)[0]
        if "object_id" not in names and not template.endswith(("/add/", "/auth/logout")):
            for chosen in product(*(values.get(name, [1]) for name in names)):
                yield "/" + template % dict(zip(names, chosen, strict=True))
