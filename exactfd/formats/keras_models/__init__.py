"""Models of Keras 2 and 3, live or in files. Reading a file takes h5py, and no Keras."""
