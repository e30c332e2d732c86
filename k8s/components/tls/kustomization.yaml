apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: certificate.yaml
    target:
      kind: Deployment
      labelSelector: app.kubernetes.io/component
  - target:
      kind: Service
      name: circulo(-(graph|post|fanout|ranking|interaction|feed|notification|search))?
    patch: |-
      - {op: replace, path: /spec/ports/0/appProtocol, value: https}
      - {op: replace, path: /spec/ports/1/appProtocol, value: https}
