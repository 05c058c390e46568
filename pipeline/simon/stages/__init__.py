"""One thin function a stage: read artifacts, call the maths, write one artifact."""
