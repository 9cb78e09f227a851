"""DKR-YOLO, the motif detector."""
