"""What each figure shows, as data. `report.axes` draws that with Matplotlib, and `report.svg` in a page."""
