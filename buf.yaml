version: v2
modules:
  - path: protos
lint:
  use:
    - STANDARD
    - COMMENTS
  ignore_only:
    # The three logs take the same requests.
    RPC_REQUEST_RESPONSE_UNIQUE:
      - protos/circulo/internal
breaking:
  use:
    - FILE
  ignore:
    - protos/circulo/internal
