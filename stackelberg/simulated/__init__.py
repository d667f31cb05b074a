"""Leading in a PettingZoo or Gymnasium environment of one's own."""
