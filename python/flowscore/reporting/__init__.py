"""Tables, comparisons and the HTML report, all made from saved results."""
