"""All that the Lambda zip holds. Imports only the standard library, boto3, urllib3 and crhelper."""
