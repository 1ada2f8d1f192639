"""Names that a page or a table must show as they are."""

AWKWARD = (
    "</script></title><script>alert(1)</script>",
    '"><img src=x onerror=alert(2)>',
    "{{ 7 * 7 }} &amp; <!-- $\\frac{$",
    "=1+1",
    "_窓 'é'",
)
