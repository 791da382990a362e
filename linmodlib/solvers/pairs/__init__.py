"""One SVM for each pair of classes."""
