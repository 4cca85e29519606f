"""Usage: python moto_setup.py URL

Spends moto's four unchecked calls on a user and a role, and prints the user's key id and secret.
"""

import json
import sys

import boto3

iam = boto3.client("iam", endpoint_url=sys.argv[1], region_name="us-east-1")
everything = {"Effect": "Allow", "Action": "*", "Resource": "*"}
iam.create_user(UserName="tester")
iam.put_user_policy(
    UserName="tester",
    PolicyName="all",
    PolicyDocument=json.dumps({"Version": "2012-10-17", "Statement": [everything]}),
)
trust = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": "*"}}
iam.create_role(
    RoleName="powerless", AssumeRolePolicyDocument=json.dumps({"Version": "2012-10-17", "Statement": [trust]})
)
key = iam.create_access_key(UserName="tester")["AccessKey"]
print(key["AccessKeyId"], key["SecretAccessKey"], sep="\n")
