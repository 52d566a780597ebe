"""CDK apps. Each takes the values that its template takes as parameters."""
