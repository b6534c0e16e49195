"""The HTML report. Only this needs the extra `report`, and only when it is called."""
