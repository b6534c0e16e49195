"""Tables, comparisons and the HTML report, all made from saved results.

Only `page` needs the extra `report`, and only when it is called.
"""
