"""Step 7: XGBoost, KNN and Spark ML classifiers behind one interface."""
