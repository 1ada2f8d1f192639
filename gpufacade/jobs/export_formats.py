"""The formats that `predict --export` writes. The command line reads this, so it loads nothing."""

EXPORTS = ("coco", "labelme", "yolo", "masks")
