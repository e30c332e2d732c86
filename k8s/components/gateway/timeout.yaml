# Envoy's default time-out of 15 s would end streams, exports and long imports. Callers' own
# deadlines still apply.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata:
  name: circulo
  namespace: circulo
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: GRPCRoute, name: circulo}
    - {group: gateway.networking.k8s.io, kind: HTTPRoute, name: circulo}
  timeout:
    http: {requestTimeout: 0s}
