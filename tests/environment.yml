# Third-party servers and clients that the tests start on 127.0.0.1.
name: weir-test
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nodejs >=20,<21  # kinesis-local hangs under load on later versions.
  - python >=3.12,<3.13
  - moto >=5.1,<6
  - flask
  - flask-cors
  - boto3
  - prometheus_client
  - pytest
  - pytest-xdist
  - pytest-timeout
  - pip
