"""The names of what `predict` writes in its folder, which a search for photos passes over."""

LABELS, OVERLAYS, RECTIFIED = "labels", "overlays", "rectified"
THUMBNAILS, PLAIN = "index-thumbnails", "index-photos"
PICTURE_FOLDERS = (LABELS, OVERLAYS, RECTIFIED, THUMBNAILS, PLAIN)

SUMMARY, FACADES, OBJECTS = "summary.csv", "facades.csv", "objects.json"
MAP, PAGE = "photos.geojson", "index.html"
TABLES = (SUMMARY, FACADES, OBJECTS, MAP, PAGE)

RESULTS_MARKER = ".gpufacade"  # holds the ledger
EXPORT_FOLDER, EXPORT_MARKER = "export", ".gpufacade-export"

# How the tables begin, for a copy of the folder that lacks the hidden marker.
TABLE_MARKS = {
    OBJECTS: b"Model-labelled by gpufacade",
    SUMMARY: b'"rectified","windows","doors"',
    PAGE: b'name="generator" content="gpufacade predict"',
}
