"""What every other package needs: errors, files, progress bars, hardware and users' own code."""
