"""Formats in which data is handed on: boxes as COCO, YOLO or VOC, and images packed in parquet or npz."""
