# Public services only: circulo.internal.* has no route.
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata:
  name: circulo
  namespace: circulo
spec:
  parentRefs:
    - name: circulo
      namespace: gateway
  rules:
    - matches:
        - method: {service: circulo.graph.v1.GraphService}
        - method: {service: circulo.graph.v1.GraphImportService}
        - method: {service: circulo.graph.v1.GraphAdminService}
      backendRefs: [{name: circulo-graph, port: 50051}]
    - matches:
        - method: {service: circulo.post.v1.PostService}
        - method: {service: circulo.post.v1.PostImportService}
        - method: {service: circulo.post.v1.ModerationService}
      backendRefs: [{name: circulo-post, port: 50051}]
    - matches:
        - method: {service: circulo.fanout.v1.FanoutService}
      backendRefs: [{name: circulo-fanout, port: 50051}]
    - matches:
        - method: {service: circulo.interaction.v1.InteractionService}
        - method: {service: circulo.interaction.v1.InteractionImportService}
      backendRefs: [{name: circulo-interaction, port: 50051}]
    - matches:
        - method: {service: circulo.notification.v1.NotificationService}
        - method: {service: circulo.events.v1.EventService}
      backendRefs: [{name: circulo-notification, port: 50051}]
    - matches:
        - method: {service: circulo.search.v1.SearchService}
      backendRefs: [{name: circulo-search, port: 50051}]
    - matches:
        - method: {service: circulo.feed.v1.FeedService}
        - method: {service: circulo.feed.v1.FeedAdminService}
        - method: {service: grpc.health.v1.Health}
        - method: {service: grpc.reflection.v1.ServerReflection}
        - method: {service: grpc.reflection.v1alpha.ServerReflection}
      backendRefs: [{name: circulo-feed, port: 50051}]
